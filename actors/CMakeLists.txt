verbena_layer(actors
  SOURCES adapter.cpp adapter_registers.cpp command_runner.cpp cq.cpp device.cpp doorbell_watcher.cpp
          fabric.cpp
          gid_keeper.cpp host.cpp objects.cpp objects_queues.cpp qp.cpp qp_work.cpp
          receive_queue.cpp send_queue.cpp srq.cpp
          runtime/cell.cpp runtime/spawn.cpp runtime/trace.cpp runtime/worker.cpp
          runtime/worker_pool.cpp
  USES messages device backend config)

verbena_caf_source(runtime/spawn.cpp)
