rrun_layer(provider USES base job wire accel aws ledger)
