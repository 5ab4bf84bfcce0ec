#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/rank/outbox.h"
#include "worker/rank/supervisor_link.h"
#include "worker/rank/sweeper.h"

namespace rankrun {

// One rank's part in making an attempt's outputs visible. Nothing is replaced until every rank has
// staged all it has and the operator has granted the commit; then the old report goes, the outputs
// appear, and the new report comes last. The supervisor learns of all staging, to sweep it up after
// a failure.
class Publication final : public Outbox {
 public:
  Publication(const Job& job, int attempt, SupervisorLink& link)
      : link_(link), writer_(swept_writer(job, attempt, link)) {}

  // Destroys what earlier attempts staged for a URI that this rank will write, so that a pod which
  // was cut off has nothing left to publish.
  void fence(const storage::Uri& uri);

  std::string begin_parts(const storage::Uri& uri) override;
  void adopt(const storage::Uri& uri, const std::vector<std::string>& receipts) override;

  void add_report(const storage::Uri& uri, std::string text);

  // Every rank calls this, whether it staged anything or not.
  void publish();

 private:
  void take(const storage::Uri& uri, std::unique_ptr<EncodedFile> file) override;
  void sweep() const;

  SupervisorLink& link_;
  storage::Writer writer_;
  std::vector<storage::Uri> fenced_;
  std::vector<std::unique_ptr<EncodedFile>> files_;
  std::vector<std::unique_ptr<storage::Staged>> outputs_;
  std::map<std::string, storage::Staged*> in_parts_;  // By URI.
  std::optional<storage::Uri> report_uri_;
  std::string report_text_;
};

}  // namespace rankrun
