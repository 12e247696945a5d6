"""From a user's file to records. Nothing is guessed: the file proves it, an option says it, or we stop.

source                 opens the file, and checks it whole
csv_file, json_lines   the two formats
table, columns         a CSV file's separator and header, and what each column holds
values, numbers        a cell as a value
times, dates, zones    a cell as a time
choices                what the user has said
upload                 sends the records to a hub
"""
