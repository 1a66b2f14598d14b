rrun_layer(accel USES base)
