// The aggregator's sign of life for readers on other hosts. It has a thread, as a commit can take many seconds.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "share/lib/job/rendezvous.h"

namespace memtrace::aggregator {

class Heartbeat {
 public:
  Heartbeat(const wire::Rendezvous& rendezvous, const wire::Launch& launch)
      : thread_([&rendezvous, &launch](const std::stop_token& stop) {
          std::mutex mutex;
          std::condition_variable_any never;
          std::unique_lock lock(mutex);
          const std::chrono::duration<double> period(job::kHeartbeatS);
          while (!never.wait_for(lock, stop, period, [&] { return stop.stop_requested(); }))
            job::touch_rendezvous(rendezvous, launch);
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace memtrace::aggregator
