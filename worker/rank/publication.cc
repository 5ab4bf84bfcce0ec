#include "worker/rank/publication.h"

#include "worker/storage/network.h"

namespace rankrun {

void Publication::fence(const storage::Uri& uri) {
  storage::discard_earlier(uri, writer_);
  fenced_.push_back(uri);
}

void Publication::take(const storage::Uri& uri, std::unique_ptr<EncodedFile> file) {
  const EncodedFile& kept = *files_.emplace_back(std::move(file));
  outputs_.push_back(storage::stage(uri, kept.pieces(), writer_));
}

std::string Publication::begin_parts(const storage::Uri& uri) {
  storage::Staged& staged = *outputs_.emplace_back(storage::stage_parts(uri, writer_));
  in_parts_[uri.text()] = &staged;
  return staged.handle();
}

void Publication::adopt(const storage::Uri& uri, const std::vector<std::string>& receipts) {
  in_parts_.at(uri.text())->adopt(receipts);
}

void Publication::add_report(const storage::Uri& uri, std::string text) {
  report_uri_ = uri;
  report_text_ = std::move(text);
}

void Publication::publish() {
  // What is there before the grant cannot be a later attempt's, however long this rank is held up.
  const auto old_report = report_uri_ ? storage::version_of(*report_uri_) : std::nullopt;
  link_.pass(Barrier::Commit);
  if (old_report) storage::remove(*report_uri_, *old_report);

  // On S3 a delete wins over an upload that began before it, so the report is staged only now. A
  // second grant shows that the next attempt's fence is still to come, and would destroy it.
  const auto bytes = std::as_bytes(std::span(report_text_));
  const auto report = report_uri_ ? storage::stage(*report_uri_, {&bytes, 1}, writer_) : nullptr;
  link_.pass(Barrier::Commit);

  storage::in_parallel(outputs_.size(), [this](size_t index) { outputs_[index]->publish(); });
  link_.barrier();
  if (report) report->publish();
  sweep();
}

// A pod that was cut off may have staged after the fence.
void Publication::sweep() const try {
  for (const storage::Uri& uri : fenced_) storage::discard_earlier(uri, writer_);
} catch (const Error& error) {
  fmt::print(stderr, "rankrun: staging may be left behind: {}\n", error.what());
}

}  // namespace rankrun
