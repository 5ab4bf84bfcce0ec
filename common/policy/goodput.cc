#include "common/policy/goodput.h"

#include <algorithm>

namespace rankrun::policy {
namespace {

// Never negative, though another replica's clock may have set the last count.
double uncounted(const Goodput& goodput, Time now) {
  return std::max(0.0, Seconds(now - goodput.counted_time.value_or(now)).count());
}

}  // namespace

void count_time(Status& status, bool is_kept, Time now) {
  if (!status.goodput || !status.goodput->counted_time) return;
  Goodput& goodput = *status.goodput;
  (is_kept ? goodput.kept_seconds : goodput.lost_seconds) += uncounted(goodput, now);
  goodput.counted_time = now;
}

void count_interruption(Status& status, Time now) {
  if (status.items && status.phase == Phase::Running) count_time(status, /*is_kept=*/true, now);
}

void note_checkpoint(Status& status, const Progress& progress, Time now) {
  if (!progress.checkpoint || progress.checkpoint == status.checkpoint) return;
  if (progress.checkpoint->restored_by != 0) {
    if (progress.attempt != status.attempt) return;
    status.checkpoint = progress.checkpoint;
    return count_time(status, /*is_kept=*/false, now);
  }
  if (status.checkpoint && progress.checkpoint->number <= status.checkpoint->number) return;
  status.checkpoint = progress.checkpoint;
  if (!status.goodput) return;

  Goodput& goodput = *status.goodput;
  const bool is_counted = !goodput.counted_time || progress.attempt != status.met_attempt;
  const double saved = std::clamp(progress.saved_seconds, 0.0,
                                  is_counted ? goodput.lost_seconds : uncounted(goodput, now));
  goodput.kept_seconds += saved;
  if (is_counted) {
    goodput.lost_seconds -= saved;
  } else {
    *goodput.counted_time += std::chrono::duration_cast<Time::duration>(Seconds(saved));
  }
}

double goodput_at(const Status& status, Time now) {
  Goodput goodput = status.goodput.value();
  const bool works = status.phase == Phase::Running;
  (works ? goodput.kept_seconds : goodput.lost_seconds) += uncounted(goodput, now);
  return goodput.ratio();
}

}  // namespace rankrun::policy
