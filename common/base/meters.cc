#include "common/base/meters.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "common/base/error.h"

namespace rankrun::inline base {
namespace {

Meters unread;
Meters* current = &unread;

int64_t nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::span<Meters> map_meters(int file, int ranks) {
  void* memory =
      ::mmap(nullptr, ranks * sizeof(Meters), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) checked(-1, "map the ranks' meters");
  return {static_cast<Meters*>(memory), static_cast<size_t>(ranks)};
}

}  // namespace

std::string_view name_of(Stage stage) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"start", "meet", "fetch", "load", "call", "benchmark",
                                       "check", "upload", "publish", "idle", "done"});
  // A module's stray write must not bring the supervisor down.
  return kNames[static_cast<size_t>(std::to_underlying(stage)) % kNames.size()];
}

void Timer::start() {
  const int64_t word = word_.load(std::memory_order_relaxed);
  if ((word & 1) == 0) word_.store(word - 2 * nanoseconds() + 1, std::memory_order_relaxed);
}

void Timer::stop() {
  const int64_t word = word_.load(std::memory_order_relaxed);
  if ((word & 1) != 0) word_.store(word + 2 * nanoseconds() - 1, std::memory_order_relaxed);
}

double Timer::seconds() const {
  while (true) {
    const int64_t word = word_;
    const int64_t time = (word & 1) != 0 ? nanoseconds() : 0;
    if (word == word_) return static_cast<double>((word >> 1) + time) / 1e9;
  }
}

void Meters::enter(Stage stage) {
  stage_start_ = nanoseconds();
  stage_ = stage;
}

double Meters::seconds_in_stage() const {
  const int64_t start = stage_start_;
  return static_cast<double>(nanoseconds() - start) / 1e9;
}

void Meters::set_device(std::string_view description) {
  if (device_size_ == 0) device_size_ = description.copy(device_.data(), device_.size());
}

std::string Meters::device() const {
  return {device_.data(), std::min(device_size_.load(), device_.size())};
}

PodMeters::PodMeters(int ranks)
    : file_(checked(::memfd_create("rankrun-meters", MFD_CLOEXEC), "create the ranks' meters")) {
  checked(::ftruncate(file_.get(), static_cast<off_t>(ranks * sizeof(Meters))),
          "create the ranks' meters");
  ranks_ = map_meters(file_.get(), ranks);
  for (Meters& each : ranks_) std::construct_at(&each)->enter(Stage::Start);
}

PodMeters::PodMeters(Fd file, int ranks) : ranks_(map_meters(file.get(), ranks)) {}

PodMeters::~PodMeters() { ::munmap(ranks_.data(), ranks_.size_bytes()); }

Meters& meters() { return *current; }

void use_meters(Meters& shared) { current = &shared; }

}  // namespace rankrun::inline base
