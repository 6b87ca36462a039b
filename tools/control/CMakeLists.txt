verbena_layer(control
  SOURCES capture.cpp fault.cpp order_client.cpp
  USES base messages backend config adapter)
