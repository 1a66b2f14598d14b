# Builds the agent for aarch64 too, as a project of its own, and adds it to those that the program embeds.
option(RRUN_CROSS_AGENT "Also build the aarch64 agent, where its compiler and libzstd are present" OFF)
if(NOT RRUN_CROSS_AGENT OR RRUN_AGENT_ONLY OR CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64"
   OR RRUN_AGENT_FILES MATCHES "(^|;)aarch64=")
  return()
endif()

find_program(RRUN_AARCH64_CXX aarch64-linux-gnu-g++)
find_file(RRUN_AARCH64_ZSTD libzstd.a
  PATHS ENV RRUN_AARCH64_LIBRARIES /usr/lib/aarch64-linux-gnu /usr/aarch64-linux-gnu/lib NO_DEFAULT_PATH)
if(NOT RRUN_AARCH64_CXX OR NOT RRUN_AARCH64_ZSTD)
  message(STATUS "No agent for aarch64: it needs aarch64-linux-gnu-g++ and an arm64 libzstd.a")
  return()
endif()

block(PROPAGATE RRUN_AGENT_FILES)
  set(folder ${PROJECT_BINARY_DIR}/agent-aarch64)
  set(agent ${folder}/src/rrun-agent)
  include(ExternalProject)
  ExternalProject_Add(rrun-agent-aarch64
    SOURCE_DIR ${PROJECT_SOURCE_DIR}
    BINARY_DIR ${folder}
    CMAKE_ARGS --toolchain ${CMAKE_CURRENT_LIST_DIR}/aarch64-linux-gnu.cmake
    CMAKE_CACHE_ARGS
      -DCMAKE_BUILD_TYPE:STRING=Release
      -DCMAKE_CXX_FLAGS:STRING= # $CXXFLAGS and $LDFLAGS are meant for the other compiler
      -DCMAKE_EXE_LINKER_FLAGS:STRING=
      -DCMAKE_CXX_FLAGS_RELEASE:STRING=-O2
      "-DCMAKE_CXX_COMPILER_LAUNCHER:STRING=${CMAKE_CXX_COMPILER_LAUNCHER}"
      -DCMAKE_MAKE_PROGRAM:FILEPATH=${CMAKE_MAKE_PROGRAM}
      -DRRUN_AGENT_ONLY:BOOL=ON
      -DZSTD_STATIC_LIBRARY:FILEPATH=${RRUN_AARCH64_ZSTD}
    BUILD_ALWAYS ON
    BUILD_BYPRODUCTS ${agent}
    INSTALL_COMMAND "")
  list(APPEND RRUN_AGENT_FILES aarch64=${agent})
endblock()

# Ninja needs only the by-product, but Make must be told the order, once the layer that embeds the agent exists.
cmake_language(DEFER CALL add_dependencies rrun_embedded_agents rrun-agent-aarch64)
