#include "transport/to_node.hpp"

#include "transport/agent_link.hpp"

namespace rrun {

std::unique_ptr<Line> ToNode::open_line(const CancelCheck& cancel_check) const {
  AgentLink link(*login_, cancel_check);
  link.send(wire::Hello{run_id_});
  link.send(wire::Visit{});
  link.receive_a<wire::Report>();
  link.receive_a<wire::Done>();
  return link.release();
}

}  // namespace rrun
