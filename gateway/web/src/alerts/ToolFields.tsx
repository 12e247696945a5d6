import type { McpListing } from "../api/calls";
import { parametersOf } from "../mcp/tools";
import { SelectField, TextField } from "../ui/Field";
import { TextAreaField } from "../ui/TextAreaField";
import type { CallDraft } from "./draft";

interface Props {
  mcp: McpListing;
  value: CallDraft;
  onChange: (call: CallDraft) => void;
}

export function ToolFields({ mcp, value, onChange }: Props) {
  // The rule's own server may have left the settings file.
  const names = new Set([...Object.values(mcp.servers).map(({ name }) => name), value.server]);
  const tools = mcp.tools.filter(({ serverId }) => mcp.servers[serverId]?.name === value.server);
  const tool = tools.find(({ name }) => name === value.tool);
  return (
    <>
      <div class="fields">
        <SelectField
          label="Server"
          options={[...names].map((name) => [name, name] as const)}
          value={value.server}
          onChange={(server) => onChange({ ...value, server })}
        />
        <TextField
          label="Tool"
          hint={tool && `${tool.name}(${parametersOf(tool).join(", ")})`}
          required
          suggestions={tools.map(({ name }) => name)}
          value={value.tool}
          onChange={(name) => onChange({ ...value, tool: name })}
        />
      </div>
      <TextAreaField
        label="Arguments"
        hint={`JSON, such as {"text": "{sensorId}: {message}"}. You can also use {rule}, {event}, {metric}, {value} and {unit}.`}
        rows={2}
        value={value.json}
        onChange={(json) => onChange({ ...value, json })}
      />
    </>
  );
}
