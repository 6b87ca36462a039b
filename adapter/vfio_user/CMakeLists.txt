# The server. The client, and the framing that both use, are part of libverbena.
verbena_layer(vfio_user
  SOURCES dma_windows.cpp server.cpp session.cpp truncation.cpp
  USES adapter messages)
