#include "cli/console/junit.h"

#include <filesystem>
#include <fstream>

#include "common/base/text.h"

namespace rankrun::console {
namespace {

// For an attribute or an element. XML cannot hold most control characters, nor U+FFFE and U+FFFF.
std::string escaped(std::string_view text) {
  std::string xml;
  for (const char c : text) {
    if (std::string_view("<>&\"\n\r\t").contains(c)) {
      xml += fmt::format("&#{};", static_cast<int>(c));
    } else {
      xml += static_cast<unsigned char>(c) < ' ' ? '?' : c;
    }
    if (xml.ends_with("\xef\xbf\xbe") || xml.ends_with("\xef\xbf\xbf")) xml.back() = '\xbd';
  }
  return xml;
}

struct Suite {
  const std::string& name;
  std::string cases;
  int tests = 0;
  int failures = 0;
  int skipped = 0;

  void add(const std::string& test, double seconds, const std::string& content) {
    ++tests;
    cases +=
        fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.6f}\">{}</testcase>\n",
                    escaped(name), escaped(test), seconds, content);
  }

  void add(const ItemResult& result) {
    if (!result.failure) return add(result.name, result.seconds, "");
    ++failures;
    const Failure failure = presentable(*result.failure);
    add(result.name, result.seconds,
        fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", name_of(failure.reason),
                    escaped(failure.message.substr(0, failure.message.find('\n'))),
                    escaped(describe(failure))));
  }
};

}  // namespace

JunitFile::JunitFile(const std::string& path) : path_(std::filesystem::absolute(path)) {
  std::error_code shown_by_write;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), shown_by_write);
  write();
}

void JunitFile::add(const Job& job, const Status& status, const ItemResults& items) {
  Suite suite{job.name};
  const int64_t count =
      job.spec.items
          ? std::max<int64_t>(job.spec.items->count, status.items.value_or(ItemCounts{}).total)
          : 0;
  for (int index = 0; index < count; ++index) {
    if (const auto item = items.find(index); item != items.end()) {
      suite.add(item->second);
    } else {
      ++suite.skipped;
      suite.add(item_name(*job.spec.items, index), 0, "<skipped message=\"the job ended first\"/>");
    }
  }
  const double seconds = status.timings.contains("total") ? status.timings.at("total") : 0;
  const bool has_failed = status.phase == Phase::Failed;
  if (!job.spec.items || (has_failed && (status.failure->item.empty() || suite.failures == 0))) {
    suite.add({job.name, seconds, has_failed ? status.failure : std::nullopt});
  }
  suites_ += fmt::format(
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\" "
      "time=\"{:.6f}\">\n{}  </testsuite>\n",
      escaped(job.name), suite.tests, suite.failures, suite.skipped, seconds, suite.cases);
  write();
}

void JunitFile::write() const {
  std::ofstream file(path_);
  file << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
       << suites_ << "</testsuites>\n";
  if (!file.flush()) throw Error(Reason::StorageError, "cannot write {}: {}", path_, errno_text());
}

}  // namespace rankrun::console
