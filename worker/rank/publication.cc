#include "worker/rank/publication.h"

namespace rankrun {

void Publication::stage_output(const storage::Uri& uri, storage::Pieces pieces) {
  output_ = stage(uri, pieces);
}

void Publication::stage_report(const storage::Uri& uri, std::string text) {
  report_uri_ = uri;
  report_text_ = std::move(text);
  report_bytes_ = std::as_bytes(std::span(report_text_));
  report_ = stage(uri, {&report_bytes_, 1});
}

std::unique_ptr<storage::Staged> Publication::stage(const storage::Uri& uri,
                                                    storage::Pieces pieces) {
  if (writer_.attempt > 1) storage::discard_earlier(uri, writer_);
  return storage::stage(uri, pieces, writer_, [&](const std::string& handle) {
    link_.send({Kind::Staging, {uri.text(), handle}});
  });
}

void Publication::publish() {
  link_.pass(Barrier::Commit);
  if (report_) storage::remove(*report_uri_);
  link_.barrier();
  if (output_) output_->publish();
  link_.barrier();
  if (report_) report_->publish();
}

}  // namespace rankrun
