rrun_layer(aws USES base job LIBRARIES CURL::libcurl pugixml::pugixml)
