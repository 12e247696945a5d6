import logo from "../logo.svg";

export function Brand() {
  return (
    <div class="brand">
      <img src={logo} alt="" width={28} height={28} />
      <span>SensorHub</span>
    </div>
  );
}
