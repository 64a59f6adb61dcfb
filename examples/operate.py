"""Operates the running node, as a cab's display would: arm, disarm, save, record or NAME=VALUE."""

import sys
from typing import Any

import rclpy
import yaml
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.utilities import remove_ros_args
from std_srvs.srv import SetBool, Trigger


def call(node: Node, kind: Any, service: str, **request: Any) -> Any:
    client = node.create_client(kind, f"floret/{service}")
    if not client.wait_for_service(timeout_sec=10):
        sys.exit(f"nothing serves {client.srv_name}; start the node, with this ROS_DOMAIN_ID")
    answer = client.call_async(kind.Request(**request))
    rclpy.spin_until_future_complete(node, answer)
    return answer.result()


def do(node: Node, word: str) -> tuple[bool, str]:
    match word.split("=", 1):
        case ["arm" | "disarm"]:
            answer = call(node, SetBool, "arm", data=word == "arm")
        case ["save" | "record"]:
            answer = call(node, Trigger, word)
        case [name, text]:
            change = Parameter(name, value=yaml.safe_load(text or "''")).to_parameter_msg()
            (answer,) = call(node, SetParameters, "set_parameters", parameters=[change]).results
            return answer.successful, answer.reason or f"{name} is set"
        case _:
            return False, str(__doc__)
    return answer.success, answer.message


if __name__ == "__main__":
    rclpy.init()
    operator = Node("operator")
    for word in remove_ros_args()[1:] or [""]:
        is_done, message = do(operator, word)
        if not is_done:
            sys.exit(message)
        print(message)
