"""The JSON that Heat gives for each thing. Values that begin with `canary-` stand for secrets."""

import json
from urllib.parse import quote

from .world import project_id, timestamp

STACK_USER_PROJECT = project_id("Heat's own project")


def event_id(stack, event):
    return f"{event.number:08x}{stack.id[8:]}"


class Views:
    def __init__(self, url, auth_url):
        self.url, self.auth_url = url, auth_url

    def _link(self, stack, project=None):
        return f"{self.url}/v1/{project or stack.project}/stacks/{quote(stack.name, safe='')}/{stack.id}"

    def _summary(self, stack):
        return {
            "id": stack.id,
            "links": [{"href": self._link(stack), "rel": "self"}],
            "stack_name": stack.name,
            "description": "",
            "stack_status": f"{stack.action}_{stack.status}",
            "stack_status_reason": stack.reason,
            "creation_time": timestamp(stack.created),
            "updated_time": timestamp(stack.updated),
            "deletion_time": timestamp(stack.deleted),
            "stack_owner": stack.world.projects[stack.project],
            "parent": stack.holder and stack.holder.stack.id,
            "stack_user_project_id": STACK_USER_PROJECT,
            "tags": list(stack.tags) or None,
        }

    def listed(self, stack, admin):
        """As text, which is kept until the stack changes."""
        if not admin:
            return json.dumps(self._summary(stack))
        stack.row = stack.row or json.dumps(self._summary(stack) | {"project": stack.project})
        return stack.row

    def shown(self, stack):
        parameters = {"OS::stack_id": stack.id, "OS::stack_name": stack.name, "OS::project_id": stack.project}
        if "cluster_uuid" in stack.shape.parameters:
            parameters["cluster_uuid"] = stack.shape.parameters["cluster_uuid"] or stack.root.id[:-12] + "c" * 12
        return self._summary(stack) | {
            "description": "No description",
            "template_description": "No description",
            "tags": list(stack.tags),
            "timeout_mins": stack.timeout,
            "disable_rollback": not any(stack is known and back for known, back in stack.world.expiring),
            "capabilities": [],
            "notification_topics": [],
            "parameters": stack.shape.parameters | parameters,
        }

    def resource(self, resource, caller):
        stack, link = resource.stack, self._link(resource.stack)
        links = [{"href": f"{link}/resources/{quote(resource.name, safe='')}", "rel": "self"}]
        links.append({"href": link, "rel": "stack"})
        if resource.nested:
            links.append({"href": self._link(resource.nested, caller), "rel": "nested"})
        return {
            "resource_name": resource.name,
            "logical_resource_id": resource.name,
            "resource_type": resource.spec.type,
            "resource_status": f"{resource.action}_{resource.status}",
            "resource_status_reason": resource.reason,
            "physical_resource_id": resource.physical_id,
            "creation_time": timestamp(stack.created),
            "updated_time": timestamp(resource.updated or stack.created),
            "required_by": stack.shape.required_by[resource.name],
            "links": links,
        } | ({"parent_resource": stack.holder.name} if stack.holder else {})

    def event(self, stack, event):
        name, link, identity = (event.resource or stack).name, self._link(stack), event_id(stack, event)
        generated = f"{stack.name}-{name}-{stack.id[-12:]}"
        about = f"{link}/resources/{quote(name, safe='')}"
        return {
            "id": identity,
            "event_time": timestamp(event.time),
            "resource_name": name,
            "logical_resource_id": name,
            "physical_resource_id": event.physical_id or (None if event.status == "INIT_COMPLETE" else generated),
            "resource_status": event.status,
            "resource_status_reason": event.reason[:255],
            "links": [
                {"href": f"{about}/events/{identity}", "rel": "self"},
                {"href": about, "rel": "resource"},
                {"href": link, "rel": "stack"},
            ],
        }

    def event_detail(self, stack, event):
        resource = event.resource
        properties = dict(resource.spec.properties) if resource else {}
        if resource and resource.spec.role == "deployment":
            properties |= {"server": resource.server_id, "config": stack.id[::-1]}
        if (
            resource
            and resource.spec.role == "wait_condition"
            and (handle := stack.resources.get(resource.spec.needs[0]))
        ):
            properties["handle"] = handle.physical_id
        kind = resource.spec.type if resource else "OS::Heat::Stack"
        return self.event(stack, event) | {"resource_type": kind, "resource_properties": properties}

    def metadata(self, resource):
        if resource.spec.role == "server":
            agent = {"auth_url": self.auth_url, "password": "canary-agent-password", "user_id": STACK_USER_PROJECT}
            agent |= {"project_id": STACK_USER_PROJECT, "region_name": "RegionOne", "resource_name": resource.name}
            agent["stack_id"] = f"{resource.stack.name}/{resource.stack.id}"
            return {"os-collect-config": {"heat": agent, "collectors": ["ec2", "heat", "local"]}, "deployments": []}
        signals = range(1, resource.signals + 1)
        return {str(n): {"status": "SUCCESS", "reason": f"Signal {n} received", "data": None} for n in signals}

    def deployment(self, resource):
        waiting = resource.status != "COMPLETE"
        events = [event for event in resource.stack.events if event.resource is resource]
        began = next(event for event in events if event.status.endswith("_IN_PROGRESS"))
        # Heat dates the record anew when its signal comes.
        updated = resource.updated if waiting else events[-1].time
        return {
            "id": resource.physical_id,
            "server_id": resource.server_id,
            # The config's id is the deployment's backwards, so that one table finds both.
            "config_id": resource.physical_id[::-1],
            "action": resource.action,
            "status": "IN_PROGRESS" if waiting else "COMPLETE",
            "status_reason": "Deploy data available" if waiting else "Outputs received",
            "input_values": {},
            "output_values": None if waiting else {"deploy_stdout": "canary-script-output", "deploy_status_code": 0},
            "creation_time": timestamp(began.time),
        } | ({"updated_time": timestamp(updated)} if updated else {})

    def config(self, resource):
        inputs = {
            "deploy_server_id": resource.server_id,
            "deploy_action": resource.action,
            "deploy_stack_id": f"{resource.stack.name}/{resource.stack.id}",
            "deploy_resource_name": resource.name,
            "deploy_signal_transport": "HEAT_SIGNAL",
            "deploy_auth_url": self.auth_url,
            "deploy_username": "agent",
            "deploy_user_id": STACK_USER_PROJECT,
            "deploy_password": "canary-deploy-password",
            "deploy_project_id": STACK_USER_PROJECT,
            "deploy_region_name": "RegionOne",
        }
        return {
            "id": resource.physical_id[::-1],
            "name": resource.name,
            "group": "script",
            "config": "#!/bin/sh\necho canary-script\n",
            "options": {},
            "outputs": [],
            "inputs": [{"name": k, "type": "String", "description": "", "value": v} for k, v in inputs.items()],
            "creation_time": timestamp(resource.stack.created),
        }
