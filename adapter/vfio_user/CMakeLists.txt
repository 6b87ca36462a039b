# The server. The client, and the framing that both use, are part of libverbena.
verbena_layer(vfio_user
  SOURCES brake.cpp connection.cpp dma_windows.cpp memory_files.cpp server.cpp session.cpp
          truncation.cpp
  USES base adapter messages)
