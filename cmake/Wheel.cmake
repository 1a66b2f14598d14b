# Read by pip's builds alone (see pyproject.toml), right after project().

file(WRITE ${PROJECT_BINARY_DIR}/.gitignore "*\n")

# pip builds in a temporary clone. With the presets' flags and relative paths, ccache still finds their objects.
find_program(RRUN_CCACHE ccache)
if(RRUN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${RRUN_CCACHE})
  # -Werror is one of those flags. It is safe only with the compiler that the tests keep free of warnings.
  if("${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_SYSTEM_PROCESSOR}" STREQUAL "GNU 12.2.0 x86_64")
    set(CMAKE_COMPILE_WARNING_AS_ERROR ON CACHE BOOL "Make warnings errors")
  endif()
endif()
