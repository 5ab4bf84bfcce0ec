#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <clocale>
#include <memory>

// What the archive plugin's files share of libarchive.
namespace rankrun::storage {

using Archive = std::unique_ptr<archive, decltype(&archive_free)>;

// libarchive converts names to the thread's character set, and in C's it refuses all but ASCII.
class Utf8Names {
 public:
  Utf8Names() : before_(::uselocale(utf8())) {}
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() { ::uselocale(before_); }

 private:
  static locale_t utf8() {
    static const locale_t locale = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }

  locale_t before_;
};

}  // namespace rankrun::storage
