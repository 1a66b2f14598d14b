rrun_layer(agent USES base sync wire accel)

if(NOT RRUN_SANITIZERS)
  # Static, so that it runs on any Linux and inside any image.
  add_executable(rrun-agent main.cpp)
  target_link_libraries(rrun-agent PRIVATE rrun_agent)
  target_link_options(rrun-agent PRIVATE -static -s LINKER:--gc-sections)
endif()
