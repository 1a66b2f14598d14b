#include "base/error.hpp"

#include <cerrno>
#include <system_error>

#include "base/text.hpp"

namespace rrun {
namespace {

std::string cure_for(int number) {
  if (number == ENOSPC) return "The disk is full: free some space.";
  if (number == EDQUOT) return "Your quota on that disk is used up: free some space.";
  if (number == EACCES || number == EPERM) return "Check its owner and permissions.";
  return {};
}

}  // namespace

void throw_errno(std::string_view action, std::string_view subject) {
  const int number = errno;
  throw Error(fmt::format("cannot {}{}{}: {}", action, subject.empty() ? "" : " ", printable(subject),
                          std::generic_category().message(number)),
              cure_for(number));
}

Error as_error(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return *error;
  const auto* system = dynamic_cast<const std::system_error*>(&exception);
  return Error(exception.what(), system != nullptr ? cure_for(system->code().value()) : "");
}

}  // namespace rrun
