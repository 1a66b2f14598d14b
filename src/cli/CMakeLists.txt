rrun_layer(cli USES base job sync accel wire ledger provider run LIBRARIES CLI11::CLI11)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS RRUN_VERSION="${PROJECT_VERSION}")

include(${PROJECT_SOURCE_DIR}/cmake/EmbedReport.cmake)
rrun_embed_report(rrun_cli)

if(NOT RRUN_SANITIZERS)
  add_executable(rrun main.cpp)
  target_link_libraries(rrun PRIVATE rrun_cli)
  set_target_properties(rrun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
