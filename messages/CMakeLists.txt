verbena_layer(messages
  SOURCES buffer.cpp bulk_copy.cpp fault.cpp gid.cpp log.cpp post.cpp recycling.cpp region.cpp reports.cpp
          thread.cpp unix_socket.cpp verbs.cpp
  LINKS ${CAF_CORE})

# Kept apart so that the rest builds without CAF.
set_source_files_properties(post.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
