rrun_layer(job USES base LIBRARIES yaml-cpp)
