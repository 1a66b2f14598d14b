file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulation ${sources})
target_link_libraries(simulation PRIVATE rrun_cleanup rrun_agent_state sqlite3 $<TARGET_OBJECTS:rrun_http_command>)
if(NOT RRUN_SANITIZERS)
  target_link_libraries(simulation PRIVATE mimalloc) # plays a tenth more histories than glibc's allocator
endif()
target_compile_definitions(simulation PRIVATE SOURCE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
set_target_properties(simulation PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_test(NAME simulation-matrix COMMAND simulation matrix)
add_test(NAME simulation-random COMMAND simulation random 1 2000)
add_test(NAME simulation-more-random COMMAND simulation random 2001 8000)
set_tests_properties(simulation-more-random PROPERTIES LABELS slow)
