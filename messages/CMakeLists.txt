verbena_layer(messages
  SOURCES buffer.cpp bulk_copy.cpp fault.cpp gid.cpp log.cpp post.cpp recycling.cpp region.cpp reports.cpp
          thread.cpp unix_socket.cpp verbs.cpp
  LINKS ${CAF_CORE})

verbena_caf_source(post.cpp)
