rrun_layer(sync USES base)
