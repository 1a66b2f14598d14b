find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit-tests ${sources})
target_link_libraries(unit-tests PRIVATE rrun_cleanup rrun_target_built_in rrun_agent_job rrun_agent_serve GTest::gtest rapidcheck)
target_compile_options(unit-tests PRIVATE -O0) # templates make up most of this code, and it runs for seconds

# Seeded, so that a failure repeats. Run the program by hand with another RC_PARAMS to explore further.
add_test(NAME unit-tests COMMAND unit-tests --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(unit-tests PROPERTIES ENVIRONMENT "RC_PARAMS=seed=20240601 max_success=100")
