// The tools as strangers may use them. Every request of `winnow serve --http` passes here, whatever its
// route.
#pragma once

#include "service/request.hpp"
#include "service/served_devices.hpp"

namespace winnow::service {

struct GateSettings {
  // Its device, ranks, timeouts and sandbox bind every client. The rest is for each client to choose.
  judge::Options options;
  std::vector<base::Path> hidden;  // The store, and the server's key.
  std::optional<std::string> ray;
  WINNOW_FIELDS(options, hidden, ray)
};

// What a server tells a client before its first call.
struct Offer {
  std::string device;  // "cpu" or "cuda".
  int devices = 1;
  WINNOW_FIELDS(device, devices)
};

// Refuses what names a file of this machine or asks for more than the settings give, and chooses the device.
// Its judge sandboxes problems too. Unlike other tools, it trusts no argument.
class Gate final : public Tools {
 public:
  // Throws UsageError and MachineError.
  Gate(const base::Installation& installation, GateSettings settings);

  const Offer& offer() const { return offer_; }
  ToolResult call(const ToolRequest& request, const judge::Progress& progress) override;

 private:
  const GateSettings settings_;
  std::unique_ptr<Tools> tools_;
  Offer offer_;
  std::unique_ptr<ServedDevices> devices_;  // A cluster counts as one, and chooses for itself.
};

}  // namespace winnow::service
