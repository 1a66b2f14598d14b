find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# The folders are those of src/. Like them, each is compiled as one unit.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
add_executable(unit-tests ${sources})
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP "tests_${folder}")
endforeach()
set_target_properties(unit-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(unit-tests PRIVATE .)
target_link_libraries(unit-tests PRIVATE
  rrun_cleanup rrun_target_built_in rrun_agent_job rrun_agent_serve client_parts GTest::gtest rapidcheck)
target_compile_options(unit-tests PRIVATE -O0) # templates make up most of this code, and it runs for seconds

# Seeded, so that a failure repeats. Run the program by hand with another RC_PARAMS to explore further.
add_test(NAME unit-tests COMMAND unit-tests --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(unit-tests PROPERTIES ENVIRONMENT "RC_PARAMS=seed=20240601 max_success=100")
