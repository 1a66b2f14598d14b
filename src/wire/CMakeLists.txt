rrun_layer(wire USES base sync accel LIBRARIES ${ZSTD_STATIC_LIBRARY})
target_include_directories(rrun_wire SYSTEM PRIVATE ${ZSTD_INCLUDE_DIR})
