verbena_layer(driver
  SOURCES bus.cpp connect.cpp domain.cpp guest.cpp host.cpp machine.cpp queues.cpp ram.cpp
  USES messages device adapter)
