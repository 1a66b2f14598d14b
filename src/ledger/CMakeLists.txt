rrun_layer(ledger USES base job LIBRARIES SQLite::SQLite3)
