export function ErrorNotice({ error }: { error: string | null | undefined }) {
  return error ? (
    <p class="error-notice" role="alert">
      {error}
    </p>
  ) : null;
}
