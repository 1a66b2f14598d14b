#include "http/http.hpp"

#include <curl/curl.h>
#include <dlfcn.h>

#include <array>
#include <exception>
#include <memory>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

// Loading it and its thirty libraries takes longer than many a command, so that waits for the first request. A
// program that has it linked already, as in a wheel or on macOS, uses that one.
struct Libcurl {
  static void* load() {
    void* library = ::dlopen(::dlsym(RTLD_DEFAULT, "curl_easy_init") != nullptr ? nullptr : "libcurl.so.4", RTLD_LAZY);
    if (library == nullptr)
      throw Error(fmt::format("cannot load libcurl: {}", ::dlerror()), "Install libcurl 7.86 or later.");
    return library;
  }

  template <class Function>
  Function* find(const char* name) const {
    if (void* found = ::dlsym(library, name)) return reinterpret_cast<Function*>(found);
    throw Error(fmt::format("this computer's libcurl lacks {}", name), "Install libcurl 7.86 or later.");
  }

  void* library = load();
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define RRUN_FROM_LIBCURL(name) decltype(curl_##name)* name = find<decltype(curl_##name)>("curl_" #name)
  RRUN_FROM_LIBCURL(global_init);
  RRUN_FROM_LIBCURL(easy_init);
  RRUN_FROM_LIBCURL(easy_setopt);
  RRUN_FROM_LIBCURL(easy_perform);
  RRUN_FROM_LIBCURL(easy_getinfo);
  RRUN_FROM_LIBCURL(easy_header);
  RRUN_FROM_LIBCURL(easy_strerror);
  RRUN_FROM_LIBCURL(easy_reset);
  RRUN_FROM_LIBCURL(easy_cleanup);
  RRUN_FROM_LIBCURL(getdate);
  RRUN_FROM_LIBCURL(slist_append);
  RRUN_FROM_LIBCURL(slist_free_all);
  CURLcode initialised = global_init(CURL_GLOBAL_DEFAULT);
};

const Libcurl& libcurl() {
  static const Libcurl kLibcurl;
  return kLibcurl;
}

constexpr std::uint64_t kLargestReply = 64 * kMiB;

struct Transfer {
  const CancelCheck& cancel_check;
  std::string body;
  std::exception_ptr interruption;
};

std::size_t on_data(char* bytes, std::size_t /*one*/, std::size_t count, void* context) {
  std::string& body = static_cast<Transfer*>(context)->body;
  return body.append(bytes, count).size() <= kLargestReply ? count : 0;
}

// An exception may not pass through libcurl, so it waits outside.
int on_progress(void* context, curl_off_t /*a*/, curl_off_t /*b*/, curl_off_t /*c*/, curl_off_t /*d*/) {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    if (transfer.cancel_check) transfer.cancel_check();
    return 0;
  } catch (...) {
    transfer.interruption = std::current_exception();
    return 1;
  }
}

// The libcurl inside the wheel knows only Debian's place for the certificates.
std::string system_ca_bundle() {
  if (const auto named = environment_value("SSL_CERT_FILE")) return *named;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"}) {
    if (path_exists(path)) return path;
  }
  return {};
}

void configure(CURL* curl, const HttpRequest& request) {
  libcurl().easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  libcurl().easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  libcurl().easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  libcurl().easy_setopt(curl, CURLOPT_USERAGENT, "rrun");
  libcurl().easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  libcurl().easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout / 1ms));
  if (!request.method.empty()) libcurl().easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.body) libcurl().easy_setopt(curl, CURLOPT_POSTFIELDS, request.body->c_str());
  const std::string ca_bundle = request.ca_bundle.empty() ? system_ca_bundle() : request.ca_bundle;
  if (!ca_bundle.empty()) libcurl().easy_setopt(curl, CURLOPT_CAINFO, ca_bundle.c_str());
  if (request.direct_ipv4) {
    libcurl().easy_setopt(curl, CURLOPT_NOPROXY, "*");
    libcurl().easy_setopt(curl, CURLOPT_IPRESOLVE, static_cast<long>(CURL_IPRESOLVE_V4));
  }
  if (!request.signing_scope.empty()) {
    libcurl().easy_setopt(curl, CURLOPT_AWS_SIGV4, ("aws:amz:" + request.signing_scope).c_str());
    libcurl().easy_setopt(curl, CURLOPT_USERNAME, request.key_id.c_str());
    libcurl().easy_setopt(curl, CURLOPT_PASSWORD, request.secret_key.c_str());
  }
}

std::optional<Instant> date_of_reply(CURL* curl) {
  curl_header* header = nullptr;
  if (libcurl().easy_header(curl, "Date", 0, CURLH_HEADER, -1, &header) != CURLHE_OK) return std::nullopt;
  const std::time_t date = libcurl().getdate(header->value, nullptr);
  return date < 0 ? std::nullopt : std::optional(Instant(Seconds(static_cast<double>(date))));
}

}  // namespace

Http::Http() = default;

Http::~Http() {
  for (void* handle : idle_handles_) libcurl().easy_cleanup(handle);
}

void* Http::take_handle() {
  const std::scoped_lock lock(mutex_);
  if (idle_handles_.empty()) return libcurl().easy_init();
  void* handle = idle_handles_.back();
  idle_handles_.pop_back();
  return handle;
}

HttpResponse Http::perform(const HttpRequest& request, const CancelCheck& cancel_check) {
  std::unique_ptr<CURL, void (*)(CURL*)> curl(take_handle(), libcurl().easy_cleanup);
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, libcurl().slist_free_all);
  for (const std::string& header : request.headers)
    headers.reset(libcurl().slist_append(headers.release(), header.c_str()));
  Transfer transfer{cancel_check};
  std::array<char, CURL_ERROR_SIZE> problem{};
  configure(curl.get(), request);
  libcurl().easy_setopt(curl.get(), CURLOPT_HTTPHEADER, headers.get());
  libcurl().easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, problem.data());
  libcurl().easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, on_data);
  libcurl().easy_setopt(curl.get(), CURLOPT_WRITEDATA, &transfer);
  libcurl().easy_setopt(curl.get(), CURLOPT_XFERINFOFUNCTION, on_progress);
  libcurl().easy_setopt(curl.get(), CURLOPT_XFERINFODATA, &transfer);
  libcurl().easy_setopt(curl.get(), CURLOPT_NOPROGRESS, 0L);

  const CURLcode result = libcurl().easy_perform(curl.get());
  HttpResponse response{.body = std::move(transfer.body), .date = date_of_reply(curl.get())};
  libcurl().easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &response.status);
  libcurl().easy_reset(curl.get());
  if (transfer.interruption) std::rethrow_exception(transfer.interruption);
  if (result != CURLE_OK) return {.body = problem[0] != '\0' ? problem.data() : libcurl().easy_strerror(result)};
  const std::scoped_lock lock(mutex_);
  idle_handles_.push_back(curl.release());
  return response;
}

}  // namespace rrun
