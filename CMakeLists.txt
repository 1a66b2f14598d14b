cmake_minimum_required(VERSION 3.25)
project(rrun VERSION 0.2.0 DESCRIPTION "Runs a folder's training job on another machine" LANGUAGES CXX)

option(RRUN_TESTS "Build the unit tests" OFF)
option(RRUN_AGENT_ONLY "Build nothing but the agent, as a cross build does" OFF)
set(RRUN_SANITIZERS "" CACHE STRING "Value for -fsanitize=; such a build has no programs, only tests")

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/CrossAgent.cmake)

# Each layer may use only those before it.
foreach(layer base job sync accel wire agent aws ledger provider run cli)
  if(NOT RRUN_AGENT_ONLY OR layer MATCHES "^(base|sync|wire|accel|agent)$")
    add_subdirectory(src/${layer})
  endif()
endforeach()

include(cmake/Packaging.cmake)

if(RRUN_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
endif()
