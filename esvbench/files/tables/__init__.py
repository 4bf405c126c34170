"""Reading tables from text files, workbooks and Parquet."""
