verbena_layer(sanitizer
  SOURCES device_writes.cpp failure_rules.cpp footprint.cpp ledger.cpp peer_watch.cpp program.cpp
          provoker.cpp request_rules.cpp sanitizer.cpp watched_transport.cpp
  USES base messages device backend)
