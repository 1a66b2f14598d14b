# Every build compiles the targets, so that they keep up with the code; only a fuzzing build can link them.
add_library(fuzz-targets OBJECT parsers.cpp)
target_link_libraries(fuzz-targets PUBLIC rrun_cleanup rrun_target_built_in rrun_agent_job rrun_agent_serve)

if(RRUN_SANITIZERS MATCHES fuzzer)
  add_executable(fuzz-parsers)
  target_link_libraries(fuzz-parsers PRIVATE fuzz-targets client_parts)
  target_link_options(fuzz-parsers PRIVATE -fsanitize=fuzzer)
endif()
