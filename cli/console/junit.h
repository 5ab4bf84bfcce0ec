#pragma once

#include <string>

#include "cli/console/item_results.h"
#include "common/api/job.h"

namespace rankrun::console {

// A JUnit XML file with a test suite for each job, and a test case for each item or else the job.
class JunitFile {
 public:
  // Each call writes the whole file, or throws. So a wrong path shows before a job runs.
  explicit JunitFile(const std::string& path);
  void add(const Job& job, const Status& status, const ItemResults& items);

 private:
  void write() const;

  std::string path_;
  std::string suites_;
};

}  // namespace rankrun::console
