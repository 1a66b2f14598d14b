rrun_layer(base)
target_include_directories(rrun_base SYSTEM PUBLIC ${FMT_INCLUDE_DIR} PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(rrun_base PUBLIC nlohmann_json::nlohmann_json Threads::Threads)
