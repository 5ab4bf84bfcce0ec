#include "worker/rank/items/item_record.h"

#include <bit>
#include <ranges>

#include "worker/rank/report.h"
#include "worker/rank/sweeper.h"
#include "worker/storage/network.h"
#include "worker/storage/ranges.h"

namespace rankrun {
namespace {

storage::Uri record_file(const Setup& setup, const auto& suffix) {
  const std::optional<storage::Uri> report = locate_report(setup);
  const std::string stem = report ? report->text() : setup.work_folder + "/report";
  return {fmt::format("{}.items-{}", stem, suffix), "/"};
}

std::string first_line_of(const Job& job) {
  return fmt::format(R"({{"formatVersion":1,"uid":"{}"}})", job.uid) + '\n';
}

}  // namespace

ItemRecord::ItemRecord(const Setup& setup, int attempt, SupervisorLink& link)
    : setup_(setup), writer_(swept_writer(setup.job, attempt, link)) {
  const storage::Uri lease = record_file(setup, "lease");
  storage::discard_earlier(lease, writer_);
  storage::in_parallel(
      kFiles, [&](size_t file) { storage::discard_earlier(record_file(setup, file), writer_); });
  if (const auto report = locate_report(setup)) {
    storage::discard_earlier(*report, writer_);
    lease_ = storage::stage_parts(lease, writer_);
    lease_handle_ = lease_->handle();
  }
}

void ItemRecord::read(const std::function<void(std::string_view)>& take) const {
  const std::string first_line = first_line_of(setup_.job);
  for (int file = 0; file < kFiles && writer_.attempt > 1; ++file) {
    const storage::Uri uri = record_file(setup_, file);
    if (!storage::version_of(uri)) continue;
    const auto source = storage::open(uri);
    std::string text(source->size(), '\0');
    source->read(0, std::as_writable_bytes(std::span(text)));
    if (!text.starts_with(first_line)) continue;
    for (const auto line :
         std::string_view(text).substr(first_line.size()) | std::views::split('\n')) {
      if (!line.empty()) take(std::string_view(line));
    }
  }
}

size_t ItemRecord::add(std::string_view line) {
  const size_t place = text_.size();
  text_.append(line) += '\n';
  return place;
}

std::string_view ItemRecord::line_at(size_t place) const {
  return std::string_view(text_).substr(place, text_.find('\n', place) - place);
}

void ItemRecord::store() {
  if (text_.empty()) return;
  const int file = std::min(std::countr_zero(writes_++) / 4, kFiles - 1);
  const std::string first_line = first_line_of(setup_.job);
  write(record_file(setup_, file),
        std::array{std::as_bytes(std::span(first_line)),
                   std::as_bytes(std::span(text_)).subspan(starts_[file])});
  std::fill_n(starts_.begin(), file, text_.size());
}

void ItemRecord::write(const storage::Uri& uri, storage::Pieces pieces,
                       const std::function<void()>& before_publishing) {
  const auto staged = storage::stage(uri, pieces, writer_);
  before_publishing();
  check_lease(setup_, lease_handle_, 0);
  staged->publish();
}

void ItemRecord::remove() const {
  storage::in_parallel(kFiles, [this](size_t file) {
    const storage::Uri uri = record_file(setup_, file);
    if (const auto version = storage::version_of(uri)) storage::remove(uri, *version);
  });
}

void check_lease(const Setup& setup, const std::string& lease, int number) {
  if (lease.empty()) return;
  storage::write_part(record_file(setup, "lease"), lease, number % storage::kMaxParts, 0, {});
}

}  // namespace rankrun
