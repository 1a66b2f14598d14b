set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

# Designated initialisers leave out the fields whose defaults are right.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports overlaps and uninitialised reads inside std::string and std::optional that are not there.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-psabi)
endif()
add_compile_options(-ffunction-sections -fdata-sections)

if(RRUN_SANITIZERS)
  add_compile_options(-fsanitize=${RRUN_SANITIZERS} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${RRUN_SANITIZERS})
endif()

# rrun_layer(NAME [USES layer...] [LIBRARIES library...]) makes the library rrun_NAME from the calling folder.
function(rrun_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM layer_USES PREPEND rrun_)
  add_library(rrun_${name} STATIC ${sources})
  target_include_directories(rrun_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(rrun_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LIBRARIES})
endfunction()
