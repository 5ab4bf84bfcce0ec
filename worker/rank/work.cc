#include "worker/rank/work.h"

#include "operator/api/uris.h"

namespace rankrun {

storage::Uri locate(const Assignment& rank, const Task& task, const std::string& uri) {
  return {shared_uri(rank.setup.job, uri, task.item), rank.setup.base_folder};
}

bool is_wanted(const Task& task, const std::string& uri) {
  return !task.is_rehearsal || !has_item(uri);
}

PodCache cache_for(const Assignment& rank, const Task& task, const std::string& uri) {
  return {has_item(uri) ? task.scratch : rank.setup.work_folder, rank.placement.attempt};
}

const std::string& uri_of_rank(const Assignment& rank, const std::vector<std::string>& uris) {
  return uris.at(uris.size() == 1 ? 0 : rank.placement.rank);
}

Message current_failure() {
  try {
    throw;
  } catch (const Accusation& thrown) {
    return {Kind::Blame, {encode(thrown.failure)}};
  } catch (const WorkFailure& thrown) {
    return {Kind::Fail, {encode(thrown.failure)}};
  } catch (...) {
    const Error error = current_error();
    return {Kind::Fail, {encode(Failure{.reason = error.reason(), .message = error.what()})}};
  }
}

}  // namespace rankrun
