# rrun_layer(FOLDER [USES layer...] [HIDES_THEM] [LIBRARIES library...] [PROGRAM name]) makes a library of a folder,
# or a program. Its own users may include what it USES too, unless it HIDES_THEM.
# A script in the folder becomes part of it: `std::string_view rrun::embedded::login_sh()` gives the text of login.sh.
function(rrun_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "HIDES_THEM;HOT" "PROGRAM" "USES;LIBRARIES")
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  file(GLOB scripts CONFIGURE_DEPENDS ${folder}/*.sh ${folder}/*.py)
  foreach(script IN LISTS scripts)
    cmake_path(GET script FILENAME name)
    string(MAKE_C_IDENTIFIER ${name} name)
    file(READ ${script} text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
    file(CONFIGURE OUTPUT ${name}.cpp @ONLY CONTENT [[
#include <string_view>

namespace rrun::embedded {
std::string_view @name@() { return R"rrun_script(@text@)rrun_script"; }
}
]])
    list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  endforeach()
  if(layer_PROGRAM)
    set(target ${layer_PROGRAM})
    add_executable(${target} ${sources})
  else()
    string(MAKE_C_IDENTIFIER rrun_${folder} target)
    add_library(${target} STATIC ${sources})
  endif()
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE ${layer_LIBRARIES})
  # Library headers take most of the compiler's time, so it reads them once for a folder.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # Code that only decides and waits gains nothing from the quarter of the compiler's time that this saves.
  if(NOT layer_HOT AND NOT RRUN_SANITIZERS)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()

  set(allowed ${folder})
  foreach(used IN LISTS layer_USES)
    string(MAKE_C_IDENTIFIER rrun_${used} library)
    target_link_libraries(${target} PUBLIC ${library})
    get_target_property(passed_on ${library} RRUN_PASSES_ON)
    list(APPEND allowed ${passed_on})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  if(layer_HIDES_THEM)
    set_target_properties(${target} PROPERTIES RRUN_PASSES_ON ${folder})
  else()
    set_target_properties(${target} PROPERTIES RRUN_PASSES_ON "${allowed}")
  endif()
  set_property(GLOBAL APPEND_STRING PROPERTY RRUN_RULES "set(allowed_in_${folder} ${allowed})\n")
endfunction()

# So that it runs on any Linux and inside any image.
function(rrun_link_statically program)
  if(RRUN_SANITIZERS)
    target_link_options(${program} PRIVATE -s
      "$<$<CXX_COMPILER_ID:GNU>:-static-libasan;-static-libubsan;-static-libstdc++;-static-libgcc>")
  else()
    target_link_options(${program} PRIVATE -static -s LINKER:--gc-sections)
  endif()
  set_target_properties(${program} PROPERTIES RRUN_STATIC ON)
endfunction()

# Makes every build fail on an include that the layers do not allow. It needs all of them, so a partial build has none.
function(rrun_check_layers)
  if(RRUN_AGENT_ONLY OR RRUN_CLIENT_ONLY)
    return()
  endif()
  get_property(rules GLOBAL PROPERTY RRUN_RULES)
  file(CONFIGURE OUTPUT layers.cmake CONTENT "${rules}")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS *.?pp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake)
  add_custom_command(OUTPUT layers-checked
    COMMAND ${CMAKE_COMMAND} -D RULES=layers.cmake -D ROOT=${CMAKE_CURRENT_SOURCE_DIR} -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch layers-checked
    DEPENDS ${files} ${script} ${CMAKE_CURRENT_BINARY_DIR}/layers.cmake
    COMMENT "Checking the layers")
  add_custom_target(check-layers DEPENDS layers-checked)
  add_dependencies(rrun check-layers)
endfunction()
