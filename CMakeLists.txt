cmake_minimum_required(VERSION 3.25)
project(rrun VERSION 0.2.0 DESCRIPTION "Runs a folder's training job on another machine" LANGUAGES CXX)

option(RRUN_TESTS "Build the unit tests" OFF)
option(RRUN_AGENT_ONLY "Build nothing but the agent, as a cross build does" OFF)
option(RRUN_CLIENT_ONLY "Build no agent, and embed those of RRUN_AGENT_FILES; the only way off Linux" ${APPLE})
option(RRUN_LINK_LIBCURL "Link libcurl, so that a wheel can bundle it, instead of loading it when it is needed" OFF)
set(RRUN_SANITIZERS "" CACHE STRING "Value for -fsanitize=")

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/CrossAgent.cmake)
include(cmake/EmbedPrograms.cmake)
include(cmake/EmbedReport.cmake)
include(cmake/Layers.cmake)

add_subdirectory(src)

include(cmake/Packaging.cmake)

if(RRUN_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/sim)
  add_subdirectory(tests/fuzz)
endif()
