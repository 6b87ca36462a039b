verbena_layer(messages
  SOURCES types/archive.cpp types/buffer.cpp types/bulk_copy.cpp types/failure.cpp types/fault.cpp types/finding.cpp
          types/gid.cpp types/region.cpp types/reports.cpp 
          types/saved_types.cpp types/verbs.cpp
  USES base
  LINKS ${CAF_CORE})
