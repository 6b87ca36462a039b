verbena_layer(vfio_user
  SOURCES channel.cpp dma_windows.cpp framer.cpp server.cpp session.cpp truncation.cpp
  USES adapter messages)
