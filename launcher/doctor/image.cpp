// Whether the runtime can work in a container's image, and in a program there.
#include "share/lib/container/image.h"

#include <fmt/core.h>

#include "launcher/doctor/checks.h"
#include "share/lib/os/root.h"
#include "share/lib/proc/executable.h"

namespace memtrace::cli {
namespace {

// Each glibc names the versions of all before it, and a loader ends a program whose preload asks for one it lacks.
bool has_too_old_glibc(const fs::path& root) {
  for (const char* folder : {"/lib64", "/lib"}) {
    if (const auto libc = os::read_file(os::within(root, fs::path(folder) / "libc.so.6"));
        libc && libc->starts_with("\177ELF\2"))
      return libc->find("GLIBC_2.17") == std::string::npos;
  }
  return false;
}

}  // namespace

std::optional<Check> image_check(const std::string& name) {
  std::error_code ignored;
  const std::size_t colon = fs::exists(name, ignored) ? std::string::npos : name.find(':');
  const std::string image = name.substr(0, colon);
  if (image.empty() || !container::is_image(image)) return std::nullopt;
  return Check{"image", [=]() -> Diagnosis {
                 const container::OpenImage open({fs::absolute(image)});
                 if (has_too_old_glibc(open.root())) {
                   return {
                       Diagnosis::fault,
                       image + " has a glibc older than 2.17, whose loader refuses to start a program with the runtime",
                       "build the image on a later system, such as CentOS 7"};
                 }
                 if (colon != std::string::npos)
                   return check_program_file(name, os::within(open.root(), name.substr(colon + 1)), open.root());
                 if (const auto obstacle = proc::obstacle_in(os::within(open.root(), "/bin/sh"), open.root());
                     obstacle && obstacle != Obstacle::static_program) {
                   return {Diagnosis::fault,
                           fmt::format("the shell of {} {}, so only the resident memory of such programs is seen",
                                       image, facts_of(*obstacle).state),
                           "use an image for this processor, with glibc 2.17 or later"};
                 }
                 return test_image(fs::absolute(image));
               }};
}

}  // namespace memtrace::cli
