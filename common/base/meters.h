#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/base/fd.h"

// Figures that a rank keeps up to date in memory which its supervisor shares. So they cost no
// message, and can be read while the rank hangs and after it has died.
namespace rankrun::inline base {

// The stages of docs/reference/report.md, and the times before, between and after them.
enum class Stage { Start, Meet, Fetch, Load, Call, Benchmark, Check, Upload, Publish, Idle, Done };

std::string_view name_of(Stage stage);

// Adds up spans of time, the one under way too. One thread at a time may start and stop it.
class Timer {
 public:
  void start();  // These two do nothing if it is in that state already.
  void stop();
  double seconds() const;

 private:
  // Twice the nanoseconds, less the start while it runs, which the lowest bit shows. As one word it
  // is never read half changed.
  std::atomic<int64_t> word_ = 0;
};

// One rank's, over all of its pod's attempts.
class Meters {
 public:
  void enter(Stage stage);
  Stage stage() const { return stage_; }
  double seconds_in_stage() const;

  // Only the first call counts: a rank keeps its device.
  void set_device(std::string_view description);
  std::string device() const;

  std::atomic<bool> is_alive = false;
  std::atomic<bool> has_lost_link = false;  // It ended since its descriptors were closed.
  std::atomic<int64_t> bytes_read = 0;      // Over S3 and HTTP, as the next.
  std::atomic<int64_t> bytes_written = 0;
  std::atomic<int64_t> collective_calls = 0;
  std::atomic<int64_t> collective_bytes = 0;
  Timer collective_time;

 private:
  std::atomic<Stage> stage_ = Stage::Start;
  std::atomic<int64_t> stage_start_ = 0;
  std::atomic<size_t> device_size_ = 0;
  std::array<char, 128> device_{};
};

// The meters of a pod's ranks, in order.
class PodMeters {
 public:
  explicit PodMeters(int ranks);

  // The same ones, from the file() of another process's.
  PodMeters(Fd file, int ranks);
  PodMeters(const PodMeters&) = delete;
  PodMeters& operator=(const PodMeters&) = delete;
  ~PodMeters();

  int file() const { return file_.get(); }
  std::span<Meters> ranks() const { return ranks_; }

 private:
  Fd file_;
  std::span<Meters> ranks_;
};

// Those that this process counts on. Until use_meters(), nobody reads them.
Meters& meters();
void use_meters(Meters& shared);

}  // namespace rankrun::inline base
