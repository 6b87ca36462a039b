verbena_layer(stress
  SOURCES arena.cpp island.cpp lane.cpp lane_traffic.cpp report.cpp stress.cpp transfer.cpp
  USES messages config driver
  LINKS nlohmann_json::nlohmann_json)
