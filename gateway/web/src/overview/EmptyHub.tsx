import { hubPath } from "../api/socket";

export function EmptyHub({ hub, canAddDevices }: { hub: string; canAddDevices: boolean }) {
  return (
    <section class="notice">
      <h1>No sensors yet</h1>
      <p>A sensor appears here with its first reading. There is nothing to set up for it but a token.</p>
      {canAddDevices && <FirstReading hub={hub} />}
    </section>
  );
}

function FirstReading({ hub }: { hub: string }) {
  const createToken = [
    "TOKEN=$(gateway token create kitchen --role device",
    `--hub ${shellWord(hub)} --topics 'kitchen/#')`,
  ];
  const overMqtt = [
    `mosquitto_pub -h ${shellWord(location.hostname)} -u kitchen -P "$TOKEN"`,
    "-t kitchen/temperature -m 21.5",
  ];
  const overHttp = [
    `curl -H "Authorization: Bearer $TOKEN" -d '["kitchen", 21.5, "temperature"]'`,
    shellWord(`${location.origin}${hubPath(hub)}/rpc/reportReading`),
  ];
  return (
    <ol class="steps panel">
      <li>
        <h2>Create a token for the device</h2>
        <p>
          On the gateway’s machine, with the same <code>--data</code> as the gateway, if any.
        </p>
        <Command lines={createToken} />
      </li>
      <li>
        <h2>Send a reading</h2>
        <p>
          Over MQTT, with <code>-p</code> if the port is not 1883:
        </p>
        <Command lines={overMqtt} />
        <p>Or over HTTP:</p>
        <Command lines={overHttp} />
      </li>
    </ol>
  );
}

function Command({ lines }: { lines: string[] }) {
  return <pre>{lines.join(" \\\n  ")}</pre>;
}

function shellWord(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
