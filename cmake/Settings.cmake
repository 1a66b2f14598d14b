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
