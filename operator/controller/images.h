#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/api/spec.h"

namespace rankrun::controller {

// The worker's images. A variant is worker, worker-iree, worker-xla or worker-python, or one of
// these followed by -cuda, as in .dev/variants.py.
struct Images {
  std::string pattern;  // {variant} in it stands for the variant.
  std::map<std::string, std::string> by_variant;

  // The image with what the job needs. A command gets Python and a shell.
  std::string for_job(const Spec& spec) const;

  // The image that holds the worker alone.
  std::string plain(DeviceKind device) const;
};

// `exceptions` have the form VARIANT=IMAGE. Throws InvalidSpec for any other.
Images parse_images(const std::string& pattern, const std::vector<std::string>& exceptions);

}  // namespace rankrun::controller
