verbena_layer(driver
  SOURCES api_handles.cpp bus.cpp connect.cpp domain.cpp guest.cpp machine.cpp queues.cpp ram.cpp
          mlx5/commands.cpp mlx5/cq.cpp mlx5/guest.cpp mlx5/qp.cpp mlx5/qp_context.cpp
          mlx5/srq.cpp mlx5/wqes.cpp pvrdma/guest.cpp pvrdma/queues.cpp
  USES base messages device adapter)
