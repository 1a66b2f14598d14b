file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulation ${sources})
target_link_libraries(simulation PRIVATE rrun_cleanup rrun_agent_state SQLite::SQLite3)
target_compile_definitions(simulation PRIVATE SOURCE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
set_target_properties(simulation PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_test(NAME simulation-matrix COMMAND simulation matrix)
add_test(NAME simulation-random COMMAND simulation random 1 5000)
